<?xml version="1.0" encoding="UTF-8"?>
<aspect name="Gated" class="org.wso2.carbon.governance.registry.extensions.aspects.DefaultLifeCycle">
  <configuration type="literal">
    <lifecycle>
      <scxml xmlns="http://www.w3.org/2005/07/scxml" version="1.0" initialstate="Draft">
        <state id="Draft">
          <datamodel>
            <data name="checkItems">
              <item name="Résumé écrit" forEvent="Submit,Ship">
                <permissions><permission roles="author, editor"/></permissions>
              </item>
              <item name="Optional" forEvent=""/>
            </data>
            <data name="transitionPermission">
              <permission forEvent="Submit" roles="author,editor"/>
              <permission forEvent="Submit" roles="editor,chief"/>
              <permission forEvent="Seal" roles=""/>
            </data>
            <data name="transitionApproval">
              <approval forEvent="Submit" roles="" votes="1"/>
            </data>
            <data name="transitionValidation">
              <validation forEvent="Submit" class="org.wso2.carbon.governance.registry.extensions.validators.AttributeValueValidator">
                <parameter name="attribute" value="version"/>
                <parameter name="pattern">v\d+</parameter>
              </validation>
              <validation forEvent="Ship" class="com.example.LicenceValidator"/>
            </data>
            <data name="transitionExecution">
              <execution forEvent="Submit" class="com.example.MailExecutor"/>
            </data>
            <data name="transitionScripts">
              <js forEvent="Submit"><console function="cheer"><script type="text/javascript">cheer = function() {}</script></console></js>
            </data>
          </datamodel>
          <transition event="Submit" target="In.review"/>
          <transition event="Ship" target="In.review"/>
          <transition event="Seal" target="In.review"/>
          <checkpoints>
            <checkpoint id="Stale" durationColour="red"><boundary min="1d:0h:00m:20s" max="9d:0h:0m:0s"/></checkpoint>
          </checkpoints>
        </state>
        <state id="In.review"/>
      </scxml>
    </lifecycle>
  </configuration>
</aspect>
